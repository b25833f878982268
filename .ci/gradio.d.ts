// What Gradio puts in scope for bridge.js.
declare const props: { value: string };
declare function trigger(event: string): void;
