// The form for a placement's experiment.
import { field, h, numberInput, redraw, select } from "./dom.js";
import { newArm, shareEqually } from "./draft.js";
import { METRICS } from "./experiments.js";
import { NO_LIST, optionsForm } from "./options.js";

const MAX_ARMS = 10;

export function armsForm(draft, overview, changed) {
  const element = h("div.stack");

  function setArms(arms) {
    draft.arms = arms;
    shareEqually(arms);
    draw();
    ([...element.querySelectorAll("fieldset")].at(-1) ?? element).querySelector("input, button").focus();
    changed();
  }

  function armForm(arm, place) {
    function set(values) {
      Object.assign(arm, values);
      changed();
    }
    const rename = ({ target }) => set({ name: target.value });
    return h(
      "fieldset.arm",
      h("legend", place ? `Arm ${place + 1}` : "Baseline"),
      h(
        "div.fields",
        field("Name", h("input", { name: `${arm.key}-name`, value: arm.name, oninput: rename })),
        field(
          "Share of visitors, in %",
          numberInput(arm.percent, (percent) => set({ percent }), { name: `${arm.key}-percent` }),
        ),
      ),
      optionsForm(arm, overview, changed, true),
      draft.arms.length > 2 &&
        h("button.link", { onclick: () => setArms(draft.arms.filter((other) => other !== arm)) }, "Remove this arm"),
    );
  }

  function draw() {
    const metrics = Object.entries(METRICS).map(([metric, [title]]) => [metric, title]);
    const setMetric = (metric) => {
      draft.metric = metric;
      changed();
    };
    redraw(
      element,
      draft.arms.length
        ? [
            field(
              "The verdict rests on",
              select(metrics, draft.metric ?? "conversion", setMetric),
              "Choose it before you start. Conversion is the share of visitors who buy.",
            ),
            draft.arms.map(armForm),
            h(
              "small",
              "An arm's rules join the placement's. Its filter or limit on the same attribute replaces the placement's.",
            ),
            h(
              "div.controls",
              draft.arms.length < MAX_ARMS &&
                h(
                  "button",
                  { onclick: () => setArms([...draft.arms, newArm(`arm-${draft.arms.length + 1}`)]) },
                  "Add an arm",
                ),
              h("button", { onclick: () => setArms([]) }, "Remove the experiment"),
            ),
          ]
        : [
            h(
              "p.soft",
              "Split visitors into groups, called arms, and see which buys more. Compare this list with your present widget, or with another kind of list.",
            ),
            h(
              "div.controls",
              h(
                "button",
                { onclick: () => setArms([newArm("present", 50, { model: NO_LIST }), newArm("nextclick", 50)]) },
                "Add an experiment",
              ),
            ),
          ],
    );
  }

  draw();
  return element;
}
