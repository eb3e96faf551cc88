"""One small dataset, written in every form that tools write it."""

import gzip
import json
import unicodedata

from tests.support.dataset_files import PICTURE

DOG, JET = "A dog, running at the café.", 'An F-16 that says "don\'t"'
EXPECTED = {"a.jpg": (DOG, "NA"), "b.v2.JPG": (JET, "2024")}
PAIRS = [(image, caption) for image, captions in EXPECTED.items() for caption in captions]
IMAGES = dict.fromkeys(EXPECTED, PICTURE)


def rows(template: str, quote: bool = False) -> str:
    def cell(text):
        return '"' + text.replace('"', '""') + '"' if quote else text

    return "".join(
        template.format(image=image, stem=image.rpartition(".")[0], caption=cell(caption), n=n) + "\n"
        for n, (image, caption) in enumerate(PAIRS)
    )


def below(folder: str, files: dict = IMAGES) -> dict:
    return {f"{folder}/{name}": value for name, value in files.items()}


CSV = "image,caption\n" + rows("{image},{caption}", quote=True)
TABLES = {
    "csv": CSV,
    "semicolons": "File_Name;TEXT\n" + rows("{image};{caption}"),
    "tabs": "filename\tcomment\n" + rows("{image}\t{caption}"),
    "pipes": "image | caption\n" + rows("{image} | {caption}"),
    "spaces": rows("{image} {caption}"),
    "no header": rows("{image},{caption}", quote=True),
    "no header, no quotes": rows("{image},{caption}"),
    "no header, caption first": rows("{caption};{image}"),
    "no header, numbered": rows("{n},{image},{caption}", quote=True),
    "no quotes": "image,caption\n" + rows("{image},{caption}"),
    "space after comma": "image, caption\n" + rows('"{image}", {caption} ', quote=True),
    "backslash escapes": CSV.replace('""don\'t""', '\\"don\'t\\"'),
    "excel hint": "sep=;\nimage;caption\n" + rows("{image};{caption}", quote=True),
    "title and blank rows": "Our photos, 2024\nSource,https://localhost/\n,\n\n"
    + CSV.replace("\nb", "\n,\n\nb"),
    "title, no header": "Our photos\n\n" + rows("{image}\t{caption}"),
    "title like a header": "Photos and captions, 2024\n" + rows("{image},{caption}", quote=True),
    "no header, split": rows("{image},{caption},train", quote=True),
    "unnamed notes": "image,caption,\n" + rows("{image},{caption},check", quote=True),
    "rows quoted whole": "".join('"' + line.replace('"', '""') + '"\n' for line in CSV.splitlines()),
    "spare columns": "image,caption,,\n" + rows("{image},{caption},,", quote=True),
    "pandas index": ",caption,price,image\n" + rows("{n},{caption},9.5,{image}", quote=True),
    "caption beats title": "title,caption_length,image,caption\n"
    + rows("A fine one,7,{image},{caption}", True),
    "url beside file": "image_url,file,text\n" + rows("https://localhost/{image},{image},{caption}", True),
    "german header": "Bild;Beschreibung;Preis\n" + rows("{image};{caption};9,50"),
    "no suffixes": "image_id,caption\n" + rows("{stem},{caption}", quote=True),
    "line break in a cell": CSV.replace(", running", ",\n\nrunning"),
    "joined files": CSV.replace("\nb.v2.JPG", "\n\ufeffimage,caption\nb.v2.JPG", 1),
    "caption columns": f"image\tCaption 1\tcaption_2\tcaption3\na.jpg\t{DOG}\tNA\t\nb.v2.JPG\t{JET}\t\t2024",
    "list in a cell": "image\tcaptions\n" + "".join(f"{i}\t{list(c)!r}\n" for i, c in EXPECTED.items()),
    "other case": CSV.replace("a.jpg", "A.JPG").replace("b.v2.JPG", "./b.v2.jpg"),
    "folders left behind": CSV.replace("a.jpg", "data\\photos\\a.jpg"),
    "flickr8k": rows("{image}#{n}\t{caption}"),
    "flickr30k": "image_name| comment_number| comment\n"
    + rows("{image}| {n}| {caption}").replace("2| ", "2   "),
    "crlf": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    **{encoding: CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")},
    "excel unicode text": ("image\tcaption\r\n" + rows("{image}\t{caption}\r", quote=True)).encode("utf-16"),
}

RECORDS = [{"file_name": image, "text": caption} for image, caption in PAIRS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
COCO = {
    "info": {"description": "Two photos", "url": "https://localhost/"},
    "images": [{"id": 1, "file_name": "a.jpg"}, {"id": "2", "file_name": "b.v2.JPG"}],
    "annotations": [
        {"image_id": ["1", 1, 2, "2"][n], "id": n, "caption": c} for n, (_, c) in enumerate(PAIRS)
    ],
    "licenses": [{"id": 1, "name": "Public domain", "url": "https://localhost/"}],
}
KARPATHY = [
    {
        "filename": image,
        "filepath": "val2014",
        "split": split,
        "cocoid": 7,
        "sentences": [{"raw": c} for c in texts],
    }
    for (image, texts), split in zip(EXPECTED.items(), ("restval", "test"), strict=True)
]
SIDECARS = {"a.txt": f"{DOG}\r\n\r\nNA", "b.v2.caption": f"{JET}\n2024\n".encode("utf-16")}
JSON_FILES = {
    "metadata.jsonl": LINES,
    "lists.jsonl": "\n".join(
        json.dumps({"file_name": i, "caption": c, "label": "x"}) for i, c in EXPECTED.items()
    ),
    "number.jsonl": LINES.replace('"2024"', "2024"),
    "lines.json": LINES,
    "lines.txt": LINES,
    "array.json": json.dumps(RECORDS, indent=2).replace('"2024"', "2024").encode("utf-8-sig"),
    "array.jsonl": json.dumps(RECORDS),
    "pandas.json": json.dumps([{**record, "price": float("nan")} for record in RECORDS]),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pairs.json": json.dumps(PAIRS),
    "by-image.json": json.dumps(EXPECTED),
    "kohya.json": json.dumps({i.rpartition(".")[0]: {"caption": c} for i, c in EXPECTED.items()}),
    "only-ids.json": json.dumps([{"image_id": image, "caption": caption} for image, caption in PAIRS]),
    "coco.json": json.dumps(COCO, ensure_ascii=False),
    "coco-reversed.json": json.dumps(dict(reversed(COCO.items()))),
    "coco.json.gz": gzip.compress(json.dumps(COCO).encode()),
}
CLUTTER = {
    "__MACOSX/set/._a.jpg": b"\0\5",
    "set/.DS_Store": b"\0",
    "set/Thumbs.db": b"\0",
    "set/README.txt": "Hi",
}
DATASETS = {
    **{name: {**IMAGES, "captions.csv": table} for name, table in TABLES.items()},
    **{name: {**IMAGES, name: text} for name, text in JSON_FILES.items()},
    "table named .txt": {**below("Images"), "captions.txt": CSV},
    "backslashes": {**below("x/y"), "c.csv": "image,caption\n" + rows("x\\y\\{image},{caption}", quote=True)},
    "up and down": {**below("images"), "notes/c.tsv": rows("../images/{image}\t{caption}")},
    "enclosed": {**below("set", {**IMAGES, "metadata.csv": CSV}), **CLUTTER},
    "sidecars": {**IMAGES, **SIDECARS},
    "sidecars with both suffixes": {**IMAGES, "a.jpg.txt": SIDECARS["a.txt"], "B.V2.TXT": f"{JET}\n2024"},
    "sidecars in a folder": {**below("images"), **below("captions", SIDECARS)},
    "img2dataset": {**IMAGES, **SIDECARS, "a.json": json.dumps({"caption": DOG, "width": 48})},
    "json sidecars": {**IMAGES, **{f"{i}.json": json.dumps({"caption": c}) for i, c in EXPECTED.items()}},
    "mixed": {**IMAGES, "a.txt": SIDECARS["a.txt"], "more.jsonl": LINES.split("\n", 2)[2]},
    "coco folders": {
        **below("train2017"),
        "annotations/captions_train2017.json": json.dumps(COCO),
        "annotations/instances_train2017.json": "{}",
    },
    "karpathy": {
        **below("val2014"),
        "dataset_coco.json": json.dumps({"images": KARPATHY, "dataset": "coco"}),
    },
}
