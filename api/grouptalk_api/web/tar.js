// Just enough of the tar format to send photos and their captions as one dataset, without copying them.

const BLOCK = 512;

/** `entries` is a list of `[name, blob]`; names are ASCII and under 100 characters. */
export function tar(entries) {
  const parts = entries.flatMap(([name, blob]) => [
    header(name, blob.size),
    blob,
    new Uint8Array((BLOCK - (blob.size % BLOCK)) % BLOCK),
  ]);
  return new Blob([...parts, new Uint8Array(2 * BLOCK)], { type: "application/x-tar" });
}

function header(name, size) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(new TextEncoder().encode(text), offset);
  const octal = (number, digits) => `${number.toString(8).padStart(digits, "0")}\0`;
  put(0, name);
  put(100, octal(0o644, 7) + octal(0, 7) + octal(0, 7)); // mode, owner, group
  put(124, octal(size, 11) + octal(Math.floor(Date.now() / 1000), 11));
  put(148, "        0"); // the checksum counts as spaces; "0" marks a plain file
  put(257, "ustar\x0000");
  put(
    148,
    octal(
      block.reduce((sum, byte) => sum + byte),
      6,
    ),
  );
  return block;
}
