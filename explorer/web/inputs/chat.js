// The chat input: its messages, and each tokenizer's template.

import { $, all, attempt, make, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";

const read = () =>
  all("#messages li").map((row) => ({
    role: $("select", "select", row).value,
    content: $("textarea", "textarea", row).value,
  }));

function showMessages() {
  if (JSON.stringify(read()) === JSON.stringify(state.messages)) return;
  const rows = state.messages.map(({ role, content }) => {
    const row = document.importNode($("#message", "template").content, true);
    $("select", "select", row).value = role;
    $("textarea", "textarea", row).value = content;
    return row;
  });
  $("#messages").replaceChildren(...rows);
}

async function showTemplate() {
  const name = $("#template-of", "select").value;
  if (!name || !$("#template-editor", "details").open) return;
  const text = state.templates[name] ?? (await call("template", { name })).text;
  if (name === $("#template-of", "select").value) $("#template", "textarea").value = text;
}

export function connectChat() {
  const whose = $("#template-of", "select");
  watch(["messages"], showMessages);
  watch(["tokenizers"], () => {
    const before = whose.value;
    whose.replaceChildren(...state.tokenizers.map((name) => make("option", { value: name }, name)));
    whose.value = state.tokenizers.includes(before) ? before : (state.tokenizers.at(-1) ?? "");
    attempt(showTemplate);
  });
  $("#messages").oninput = () => update({ messages: read() });
  whose.onchange = () => attempt(showTemplate);
  $("#template-editor").ontoggle = () => attempt(showTemplate);
  $("#template").oninput = () =>
    update({ templates: { ...state.templates, [whose.value]: $("#template", "textarea").value } });
  onAction({
    addMessage: () => {
      const role = state.messages.at(-1)?.role === "user" ? "assistant" : "user";
      update({ messages: [...state.messages, { role, content: "" }] });
      all("#messages textarea").at(-1)?.focus();
    },
    removeMessage: (_, element) => {
      element.closest("li")?.remove();
      update({ messages: read() });
      $("[data-do=addMessage]").focus();
    },
    restoreTemplate: () => {
      const { [whose.value]: _, ...templates } = state.templates;
      update({ templates });
      return showTemplate();
    },
  });
}
