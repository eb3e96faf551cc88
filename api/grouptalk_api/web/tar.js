// Just enough of the tar format to send many files in one request, without copying them.

const BLOCK = 512;
const [PLAIN_FILE, PAX] = ["0", "x"];

/** `entries` is a list of `[path, blob]`. */
export function tar(entries) {
  const parts = entries.flatMap(([path, blob]) => [...member(PAX, paxPath(path)), ...member(PLAIN_FILE, blob)]);
  return new Blob([...parts, new Uint8Array(2 * BLOCK)], { type: "application/x-tar" });
}

const member = (type, blob) => [
  header(type, blob.size),
  blob,
  new Uint8Array((BLOCK - (blob.size % BLOCK)) % BLOCK),
];

/** Names the next member, in UTF-8 and at any length. The record starts with its size, those digits included. */
function paxPath(path) {
  const rest = new Blob([` path=${path}\n`]);
  const sizeWith = (number) => rest.size + String(number).length;
  return new Blob([String(sizeWith(sizeWith(rest.size))), rest]);
}

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(new TextEncoder().encode(text), offset);
  const octal = (number, digits) => `${number.toString(8).padStart(digits, "0")}\0`;
  put(0, "file");
  put(100, octal(0o644, 7) + octal(0, 7) + octal(0, 7)); // mode, owner, group
  put(124, octal(size, 11) + octal(Math.floor(Date.now() / 1000), 11));
  put(148, " ".repeat(8) + type); // the checksum counts as spaces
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
