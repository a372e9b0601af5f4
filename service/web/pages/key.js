// Asks for an API key. It is shown instead of any page whose query got status 401.

import { apiKey } from "../api.js";
import { h } from "../dom.js";

export function keyPage(retry) {
  const [wasRefused, wasRemembered] = [apiKey.get() !== null, apiKey.isRemembered()];
  apiKey.forget();
  function onsubmit(event) {
    event.preventDefault();
    const { key, remember } = event.target.elements;
    apiKey.set(key.value.trim(), { remember: remember.checked });
    retry();
  }
  const body = h("form.card.key", { onsubmit },
    h("h1", "This server needs an API key"),
    wasRefused && h("p.bad", { role: "alert" }, "The server does not know that key."),
    h("label", "API key",
      h("input", {
        name: "key", type: "password", required: true, autofocus: true, autocomplete: "current-password",
        // Accept only characters that can be sent in an HTTP header.
        pattern: "\\s*[!-~]+\\s*", title: "ASCII characters, without spaces",
      })),
    h("label.check", h("input", { name: "remember", type: "checkbox", checked: wasRemembered }), "Remember it in this browser"),
    h("button.primary", "Continue"));
  return { title: "API key", body, still: true };
}
