// What a shop pastes into its pages, filled in for this service.
import { root } from "./api.js";

export const scriptTag = () => `<script>window.nextclick ??= (...call) => (nextclick.queue ??= []).push(call)</script>
<script async src="${root}nextclick.js"></script>
<style>[data-nextclick]:not([data-nextclick-state]) { min-height: 19rem }</style>`;

export const placementTag = (name, heading = "You may also like") =>
  `<div data-nextclick="${name}" data-heading="${heading}"></div>`;

export const productPage = (name) => `${scriptTag()}
<script>
  nextclick("consent", true); // once the visitor has agreed
  nextclick("in-cart", []); // the ids of all that the cart holds
  nextclick("view", "YOUR-ITEM-ID");
</script>
${placementTag(name)}`;

export const orderPage = () => `<script>
  nextclick("purchase", "YOUR-ORDER-ID", [{ item: "YOUR-ITEM-ID", value: 19.90 }]);
</script>`;

export const firstClick = (
  needsKey,
) => `curl ${root}v1/clicks \\${needsKey ? `\n  -H "Authorization: Bearer $NEXTCLICK_API_KEY" \\` : ""}
  -d '{"clicks": [{"session_id": "first-visit", "item_id": "YOUR-ITEM-ID"}]}'`;

export const serveCommand = (needsKeys) =>
  `${
    needsKeys
      ? `export NEXTCLICK_API_KEY=$(openssl rand -hex 16)
export NEXTCLICK_ADMIN_KEY=$(openssl rand -hex 16)
echo "Sign in with $NEXTCLICK_ADMIN_KEY"
`
      : ""
  }nextclick serve YOUR-FOLDER --allow-origin https://www.your-shop.example`;
