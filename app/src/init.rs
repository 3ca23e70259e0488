//! Works out a policy that fits a repository. Each ecosystem has a file that gives its recipe.

mod cargo;
mod go;
mod node;
mod project;
mod python;
mod recipe;
mod render;

pub use self::project::Project;
use self::recipe::Recipe;
pub use self::render::policy;

pub fn recipes(project: &Project) -> Vec<Recipe> {
    let ecosystems = [cargo::recipe, python::recipe, node::recipe, go::recipe];
    ecosystems.iter().filter_map(|recipe| recipe(project)).collect()
}
