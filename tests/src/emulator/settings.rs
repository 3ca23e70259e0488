//! What the App's owner and its installer do on GitHub's settings pages, and who is at the browser.

use serde_json::{Value, json};

use super::app::Installation;
use super::auth::{self, Holder, IssuedToken, Permissions};
use super::model::now;
use super::{GitHub, render, webhooks};

impl GitHub {
    pub fn app_permissions(&self) -> Permissions {
        self.world.state().app.permissions.clone()
    }

    /// Replaces the App's permissions. `metadata: read` stays, and issued tokens keep what they have.
    pub fn set_app_permissions(&self, permissions: &[(&str, &str)]) {
        self.world.state().app.permissions = auth::permissions(permissions.iter().copied());
    }

    pub fn grant_app_permission(&self, name: &str, level: &str) {
        self.world.state().app.permissions.insert(name.to_owned(), level.to_owned());
    }

    /// Adds a permission to the App, which the installation's owner does not accept.
    pub fn request_app_permission(&self, name: &str, level: &str) {
        let app = &mut self.world.state().app;
        app.accepted_permissions = Some(app.installed_permissions().clone());
        app.permissions.insert(name.to_owned(), level.to_owned());
    }

    /// The personal token of someone who administers every repository.
    pub fn admins_token(&self) -> String {
        self.world.maintainer_secret.clone()
    }

    pub fn app_events(&self) -> Vec<String> {
        self.world.state().app.events.clone()
    }

    pub fn set_app_events(&self, events: &[&str]) {
        self.world.state().app.events = events.iter().map(ToString::to_string).collect();
    }

    pub fn set_webhook_url(&self, url: &str) {
        self.world.state().app.webhook_url = Some(url.to_owned());
    }

    pub fn webhook_secret(&self) -> String {
        self.world.state().app.webhook_secret.clone()
    }

    /// Held webhooks are signed when they are sent, so they get the new secret too.
    pub fn set_webhook_secret(&self, secret: &str) {
        self.world.state().app.webhook_secret = secret.to_owned();
    }

    /// Sends each payload as the form field `payload`.
    pub fn set_webhook_form_encoded(&self, form_encoded: bool) {
        self.world.state().app.form_encoded = form_encoded;
    }

    pub fn client_id(&self) -> String {
        auth::CLIENT_ID.to_owned()
    }

    pub fn client_secret(&self) -> String {
        self.world.state().app.client_secret.clone()
    }

    /// Until this is set, a sign-in may return to any address.
    pub fn set_callback_urls(&self, urls: &[&str]) {
        self.world.state().app.callback_urls = Some(urls.iter().map(ToString::to_string).collect());
    }

    /// Who agrees to the next sign-ins. With nobody, they are denied.
    pub fn set_browser_user(&self, login: Option<&str>) {
        self.world.state().browser_user = login.map(str::to_owned);
    }

    /// The tokens that sign-ins have yielded.
    pub fn user_tokens(&self) -> Vec<IssuedToken> {
        self.world.state().tokens.iter().filter(|token| token.user().is_some()).cloned().collect()
    }

    pub fn revoke_user_tokens(&self) {
        self.world.state().end_tokens(|holder| matches!(holder, Holder::User(_)));
    }

    pub fn suspend_installation(&self) {
        self.change_installation("suspend", Installation::Suspended(now()));
    }

    pub fn unsuspend_installation(&self) {
        self.change_installation("unsuspend", Installation::Active);
    }

    pub fn delete_installation(&self) {
        self.expire_tokens();
        self.change_installation("deleted", Installation::Deleted);
    }

    /// Installs the App again, under the same id.
    pub fn install(&self) {
        self.change_installation("created", Installation::Active);
    }

    fn change_installation(&self, action: &str, installation: Installation) {
        let mut state = self.world.state();
        state.app.installation = installation;
        let installed = state.repos.iter().filter(|repo| !repo.uninstalled);
        let repositories: Value = installed.map(render::repository_summary).collect();
        let details = json!({ "action": action, "repositories": repositories });
        let delivery = state.installation_webhook("installation", details);
        drop(state);
        webhooks::dispatch(&self.world, vec![delivery]);
    }
}
