"""MkDocs hooks. They add the README, the reference, and a page for each file outside `docs/` that a page links to."""

import posixpath
import re
from pathlib import Path

import reference
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

DOCS = Path(__file__).resolve().parents[1]
LOCAL_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
INDEX_MARK = "<!-- The site lists every name here. -->"


def on_config(config: MkDocsConfig) -> None:
    topics = [{topic.title: f"reference/{key}.md"} for key, topic in reference.TOPICS.items()]
    config.nav.append({"Reference": [{"All names": "reference.md"}, *topics]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = {file.src_uri: file.content_string for file in files.documentation_pages()}
    titles = {Path(name).stem: text.partition("\n")[0].removeprefix("# ") for name, text in pages.items()}
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    pages["index.md"] = LOCAL_LINK.sub(lambda link: posixpath.relpath(link[0], "docs"), readme)
    pages["reference.md"] = pages["reference.md"].replace(INDEX_MARK, reference.index())

    sources = set()

    def into_the_site(link: re.Match[str]) -> str:
        if not link[0].startswith("../") or not (DOCS / link[0]).is_file():
            return link[0]  # if it is broken, MkDocs warns
        sources.add(path := link[0].removeprefix("../"))
        return f"source/{path}.md"

    pages = {name: LOCAL_LINK.sub(into_the_site, text) for name, text in pages.items()}
    pages |= {f"reference/{key}.md": reference.page(key, titles) for key in reference.TOPICS}
    for name, text in pages.items():
        if file := files.get_file_from_path(name):
            file.content_string = text
        else:
            files.append(File.generated(config, name, content=text))
    for path in sorted(sources):
        listing = File.generated(config, f"source/{path}.md", content=_listing(path))
        listing.inclusion = InclusionLevel.NOT_IN_NAV
        files.append(listing)


def _listing(path: str) -> str:
    file = DOCS.parent / path
    text = file.read_text(encoding="utf-8")
    return f"---\nsearch:\n  exclude: true\n---\n# {path}\n\n````{file.suffix[1:] or 'text'}\n{text}````\n"
