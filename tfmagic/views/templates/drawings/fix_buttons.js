// The body of a click handler: `this` is the row of buttons.
const button = event.target.closest("button");
if (!button) return;
// JupyterLab listens further up, so the second half of a double click must not get there.
if (event.detail > 1) return event.stopPropagation();
const source = JSON.parse(this.querySelector("[name=insert]").dataset.commandlinkerArgs).args.text;
const say = (words) => { this.querySelector("[role=status]").textContent = words; };
const ADDED = "Added below. It has not been run.";

async function copy(preface) {
  try {
    await navigator.clipboard.writeText(source);
    say(preface + "It is on your clipboard: paste it into a new cell.");
  } catch {
    say(preface + "The browser did not allow copying: open “The whole rewritten cell” and copy it.");
  }
}
const cannotInsert = () => copy("This notebook does not let a button add a cell. ");

const classic = window.Jupyter && Jupyter.notebook;
const classicIndex = classic ? classic.get_cells().findIndex((cell) => cell.element[0].contains(this)) : -1;
const labCell = this.closest(".jp-Notebook .jp-Cell");

if (button.name === "copy") {
  copy("");
} else if (window.google?.colab?.notebook?.addCell) {
  // As Colab's own suggested charts do. Where it puts the cell is up to Colab.
  (async () => window.google.colab.notebook.addCell(source, "code"))().then(() => say("Added as a new cell."), cannotInsert);
} else if (classicIndex >= 0) {
  classic.insert_cell_below("code", classicIndex).set_text(source);
  say(ADDED);
} else if (labCell) {
  // JupyterLab's own listener is about to add the cell, perhaps after asking. Claim it only once it is there.
  const start = source.trim().split("\n")[0].trim();
  const oldNext = labCell.nextElementSibling;
  const check = () => {
    if (document.querySelector(".jp-Dialog")) return setTimeout(check, 500);
    const next = labCell.nextElementSibling;
    return next && next !== oldNext && next.textContent.includes(start) ? say(ADDED) : cannotInsert();
  };
  setTimeout(check, 1000);
} else {
  cannotInsert();
}
