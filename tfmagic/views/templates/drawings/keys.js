// The body of a key handler: `this` holds the tabs, or the boxes of the account.
const all = [...this.querySelectorAll(`[role=tab], [role=button]`)];
const at = all.indexOf(event.target);
const to = { Enter: at, [` `]: at, ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
if (at < 0 || to === undefined || event.ctrlKey || event.shiftKey || event.altKey || event.metaKey) return;
// The notebook would scroll, or edit the cell.
event.preventDefault();
event.stopPropagation();
all.at(to % all.length).focus();
all.at(to % all.length).click();
