// Files arrive by picking, dropping or pasting.

/** Call `receive(files)` for `zone`'s file input, and for a drop or paste anywhere while `zone` is shown. */
export function acceptFiles(zone, receive) {
  const input = zone.querySelector("input[type=file]");
  const isShown = () => zone.offsetParent !== null && !document.querySelector("dialog[open]");
  const take = (event, files) => {
    zone.classList.remove("over");
    if (!isShown() || !files.length) return;
    event.preventDefault();
    receive([...files]);
  };

  input.addEventListener("change", (event) => {
    take(event, input.files);
    input.value = ""; // so that the same file can be picked again
  });
  document.addEventListener("paste", (event) => take(event, event.clipboardData.files));
  document.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("dragover", (event) => {
    if (!isShown() || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("over");
  });
}
