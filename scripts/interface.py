"""Prints all that a program may rely on, one item to a line, as `tests/interface.txt` has it.

Usage: scripts/interface.py DOCS PROGRAM
  DOCS     the `ndexpr` folder that `cargo doc --all-features` wrote
  PROGRAM  a build of the `ndexpr` program
"""

import html
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
# The compiler's own traits, which come and go with its releases.
UNSTABLE = re.compile(r"\b(Freeze|UnsafeUnpin|StructuralPartialEq|TrivialClone) for ")
SIGNATURE = re.compile(
    r'<(pre) class="rust item-decl">(.*?)</pre>|<(h3|h4) class="code-header">(.*?)</h',
    re.DOTALL,
)


def text_of(markup: str) -> str:
    shown = re.sub(r"<summary.*?</summary>", "", markup, flags=re.DOTALL)
    words = html.unescape(re.sub(r"<[^>]*>", "", shown.replace("<div", " <div")))
    return (
        " ".join(re.sub(r"//.*", "", words).split())
        .replace("( ", "(")
        .replace(", )", ")")
        .replace("]pub", "] pub")
    )


def items(docs: Path) -> Iterator[str]:
    for page in docs.rglob("*.*.html"):
        own = page.read_text()
        own = re.split('id="(?:blanket-implementations|aliased-type)"', own)[0]
        name = page.name.split(".")[1]
        path = "::".join([*page.parent.relative_to(docs.parent).parts, name])
        if page.parent.name == "prelude":
            # Its pages are of other crates' items.
            yield path
            continue
        block = ""
        for match in SIGNATURE.finditer(own):
            kind, text = match[1] or match[3], text_of(match[2] or match[4])
            if kind == "pre":
                yield f"{path}: {text}"
            elif kind == "h3":
                block = text
                if " for " in block and not UNSTABLE.search(block):
                    yield block
            elif block and (" for " not in block or text.startswith("type ")):
                yield f"{block}: {text}"
    for index in docs.rglob("index.html"):
        module = "::".join(index.parent.relative_to(docs.parent).parts)
        for line in re.findall(r"<code>(pub use .*?)</code>", index.read_text()):
            yield f"{module}: {text_of(line)}"


def settings() -> Iterator[str]:
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    yield from (f"feature {name}" for name in manifest["features"])
    for source in [*ROOT.glob("src/**/*.rs"), *ROOT.glob("simd/src/*.rs")]:
        names = re.findall(r'var_os\("(NDEXPR_\w+)"', source.read_text())
        yield from (f"variable {name}" for name in names)


def commands(program: str, *words: str) -> Iterator[str]:
    usage = subprocess.check_output([program, *words, "--help"], text=True)
    for flag in re.findall(r"^ +(?:-\w, )?(--[\w-]+(?: <\w+>)?)", usage, re.MULTILINE):
        yield " ".join(["command ndexpr", *words, flag])
    listed = usage.partition("Commands:\n")[2].partition("\n\n")[0]
    for word in set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"help"}:
        yield from commands(program, *words, word)


if __name__ == "__main__":
    _, docs, program = sys.argv
    print(*sorted({*items(Path(docs)), *settings(), *commands(program)}), sep="\n")
