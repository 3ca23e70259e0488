// Sends an OpenInference trace with OpenTelemetry's own JSON exporter, and prints its id.
// The arguments are the commit that the agent made, and text to put wherever content can go.

const { ROOT_CONTEXT, SpanStatusCode, trace } = require("@opentelemetry/api");
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { BasicTracerProvider, BatchSpanProcessor } = require("@opentelemetry/sdk-trace-base");

const [revision, text] = process.argv.slice(2);
const provider = new BasicTracerProvider({
  resource: resourceFromAttributes({ "service.name": "js-agent", "process.command_args": ["agent", text] }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const tracer = provider.getTracer("openinference");

const agent = tracer.startSpan(`Task: ${text}`, {
  attributes: { "openinference.span.kind": "AGENT", "input.value": text },
});
const inAgent = trace.setSpan(ROOT_CONTEXT, agent);

const chat = tracer.startSpan("ChatCompletion", {}, inAgent);
chat.setAttributes({
  "openinference.span.kind": "LLM",
  "llm.model_name": "small-1",
  "llm.token_count.prompt": 120,
  "llm.token_count.completion": 8,
  "llm.cost.total": 0.25,
  "llm.input_messages.0.message.content": text,
  "llm.output_messages.0.message.tool_calls.0.tool_call.id": "call_1",
  "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": text,
  "a.list.with.a.gap": [text, null],
});
chat.end();

// A span's start is only as fine as a millisecond here.
setTimeout(async () => {
  const links = [{ context: chat.spanContext(), attributes: { reason: text } }];
  const tool = tracer.startSpan("push", { links }, inAgent);
  tool.setAttributes({
    "openinference.span.kind": "TOOL",
    "tool.id": "call_1",
    "output.value": text,
    "vcs.ref.head.revision": revision,
  });
  tool.addEvent(text, { output: text });
  tool.recordException(new Error(text));
  tool.setStatus({ code: SpanStatusCode.ERROR, message: text });
  tool.end();
  agent.end();
  await provider.forceFlush();
  console.log(agent.spanContext().traceId);
}, 2);
