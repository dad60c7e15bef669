import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const textStaysText = "Users' text must stay text. Render it as a child.";

export default defineConfig(
  { files: ["**/*.js"], extends: [typescript.configs.strict] },
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "no-restricted-syntax": [
        "error",
        { selector: "JSXIdentifier[name=dangerouslySetInnerHTML]", message: textStaysText },
        { selector: "Identifier[name=/^(inner|outer|insertAdjacent)HTML$/]", message: textStaysText },
      ],
    },
  },
);
