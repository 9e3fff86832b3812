import js from "@eslint/js";
import globals from "globals";

// The browser suites run in Node, and hand some of their functions to a page.
export default [
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.nodeBuiltin, ...globals.browser } } },
];
