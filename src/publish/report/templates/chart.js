// @ts-check
// Names the marks of kernlake's charts for a finger and a keyboard, as well as for a mouse.
"use strict";

/** @type {Record<string, number>} */
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity };

/**
 * The chart is one stop for the Tab key, and the arrow keys move within it.
 * @param {SVGSVGElement} chart
 */
function explainMarks(chart) {
  const marks = Array.from(chart.querySelectorAll("a"), (mark) => /** @type {Element} */ (mark));
  if (marks.length === 0) return;
  const readout = element(
    "p",
    { className: "readout" },
    "Point at a mark, tap it, or use the arrow keys to read it.",
  );
  chart.after(readout);
  let picked = marks[0];
  marks.forEach((mark) => mark.setAttribute("tabindex", mark === picked ? "0" : "-1"));

  /** @param {Element} mark */
  const pick = (mark) => {
    picked.classList.remove("picked");
    picked.setAttribute("tabindex", "-1");
    picked = mark;
    mark.classList.add("picked");
    mark.setAttribute("tabindex", "0");
    readout.replaceChildren(
      element("a", { href: mark.getAttribute("href") ?? "", tabIndex: -1 }, mark.textContent ?? ""),
    );
  };
  /** @param {MouseEvent} event */
  const pickNearest = (event) => {
    const shown = marks.filter((mark) => !mark.classList.contains("dimmed"));
    const distances = shown.map((mark) => {
      const box = mark.getBoundingClientRect();
      return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    });
    if (shown.length > 0) pick(shown[distances.indexOf(Math.min(...distances))]);
  };
  chart.addEventListener("pointermove", pickNearest);
  chart.addEventListener("click", (event) => {
    // A finger cannot hover, so its tap names the mark, and the name below is the link.
    if (!(event instanceof PointerEvent) || event.pointerType !== "touch") return;
    event.preventDefault();
    pickNearest(event);
  });
  // On the figure, since Chromium makes an SVG element with such a listener a stop of its own.
  chart.parentElement?.addEventListener("focusin", ({ target }) => {
    if (target instanceof Element && marks.includes(target)) pick(target);
  });
  chart.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const next = marks[Math.min(Math.max(marks.indexOf(picked) + STEPS[event.key], 0), marks.length - 1)];
    if (next instanceof SVGElement) next.focus();
  });
}

/** @param {HTMLButtonElement[]} buttons */
function makeLegend(buttons) {
  for (const button of buttons) {
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.ariaPressed !== "true");
      const pressed = buttons
        .filter((other) => other.ariaPressed === "true")
        .map((other) => other.dataset.style);
      for (const drawn of document.querySelectorAll(".chart [data-style]")) {
        drawn.classList.toggle(
          "dimmed",
          pressed.length > 0 && !pressed.includes(drawn.getAttribute("data-style") ?? ""),
        );
      }
    });
  }
}

document.querySelectorAll("svg").forEach(explainMarks);
makeLegend(Array.from(document.querySelectorAll("button")).filter((button) => button.closest(".legend")));
