// Just enough of the zip format to download many small texts as one file. Nothing is compressed.

const MAX_ENTRIES = 0xffff;
const VERSION = 20;
const MADE_ON_UNIX = 3 << 8; // or `unzip` takes the names for DOS text, whatever the flag says
const PLAIN_FILE = 0o100644 * 2 ** 16;
const UTF8_NAMES = 1 << 11;

/** `entries` is a list of `[path, text]`. */
export function zip(entries) {
  if (entries.length > MAX_ENTRIES) throw new Error("There are too many photos for a zip. Download CSV.");
  const [files, directory] = [[], []];
  const stamp = dosTime(new Date());
  let offset = 0;
  for (const entry of entries) {
    const [name, content] = entry.map((text) => new TextEncoder().encode(text));
    const header = [
      ...u16(VERSION, UTF8_NAMES, 0, ...stamp),
      ...u32(crc32(content), content.length, content.length),
      ...u16(name.length, 0),
    ];
    const local = Uint8Array.of(...u32(0x04034b50), ...header, ...name);
    const start = [...u32(0x02014b50), ...u16(MADE_ON_UNIX | VERSION)];
    directory.push(Uint8Array.of(...start, ...header, ...u16(0, 0, 0), ...u32(PLAIN_FILE, offset), ...name));
    files.push(local, content);
    offset += local.length + content.length;
  }
  const counts = u16(0, 0, entries.length, entries.length);
  const end = Uint8Array.of(...u32(0x06054b50), ...counts, ...u32(new Blob(directory).size, offset), ...u16(0));
  return new Blob([...files, ...directory, end], { type: "application/zip" });
}

const u16 = (...numbers) => numbers.flatMap((number) => [number & 0xff, (number >>> 8) & 0xff]);

const u32 = (...numbers) => numbers.flatMap((number) => u16(number, number >>> 16));

const dosTime = (date) => [
  (date.getHours() << 11) | (date.getMinutes() << 5) | (date.getSeconds() >> 1),
  ((date.getFullYear() - 1980) << 9) | ((date.getMonth() + 1) << 5) | date.getDate(),
];

function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}
