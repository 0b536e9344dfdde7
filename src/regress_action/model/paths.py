"""What a file of a repository is for, as far as its path tells."""

import re

# Not every .md is prose: compilers keep machine descriptions in them.
_DOCUMENT = re.compile(
    r"(|.*\bdocs?/(.*/)?|\.github/(.*/)?)[^/]*\.md|.*\.(rst|adoc)"
    r"|(.*/)?((LICENSE|README|NOTICE|CHANGELOG)(\.(md|txt))?|CODEOWNERS|\.gitignore)",
    re.IGNORECASE,
)
_JOB_DEFINITION = re.compile(
    r"(\.\./)*(\.github/workflows/[^/]*\.ya?ml|(.*/)?(action\.ya?ml|[^/]*(Docker|Container)file[^/]*))"
)


def is_document(name: str) -> bool:
    return bool(_DOCUMENT.fullmatch(name))


def defines_the_job(name: str) -> bool:
    """Such a file can choose any variable, image or runner."""
    return bool(_JOB_DEFINITION.fullmatch(name))
