"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Server = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="GROUPTALK_SERVER",
        help="Work on this server in place of this machine. Another machine's key goes in GROUPTALK_KEY.",
    ),
]
Model = Annotated[str | None, Option(metavar="NAME[:VERSION]", help="The model to use.")]
MaxChars = Annotated[int | None, Option(help="The most characters in a caption.")]
Neutral = Annotated[bool, Option("--neutral", help='"person" and "child" for gendered words.')]
AsJson = Annotated[bool, Option("--json", help="Print JSON, one object per line.")]
CaptionColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column that holds the captions, where several could.")
]
Subjects = Annotated[
    bool, Option("--subjects", help="Each folder is a name and holds pictures of it. No captions are needed.")
]
DatasetPath = Annotated[Path, Argument(metavar="DATASET", readable=False, help="A folder, a zip or a tar.")]
Promote = Annotated[bool, Option("--promote", help="Make the new version live. A name's first always is.")]
