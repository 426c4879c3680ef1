"""The base classes of the API's JSON bodies, and the parameters that several routes share."""

from typing import Annotated, Any

from fastapi import Header, Path, Query
from pydantic import BaseModel, Field, StringConstraints

from unifilar._core import MAX_DISCOUNT, Spec
from unifilar_store.annotations import MAX_TAGS, TagChange, TextChange

MAX_NAME_LENGTH = 200


class ResponseBody(BaseModel, from_attributes=True, use_attribute_docstrings=True):
    """A response. The docstring of each field becomes its description in the OpenAPI document."""


class RequestBody(Spec, use_attribute_docstrings=True):
    """A request. It is documented as a response is, and an unknown field is an error."""


def single_line(min_length: int, max_length: int) -> StringConstraints:
    """Constrain text to hold no control characters, which databases and pages handle unevenly."""
    pattern = r"^[^\x00-\x1f]*$"
    return StringConstraints(
        strip_whitespace=True, min_length=min_length, max_length=max_length, pattern=pattern
    )


_KEY_HELP = "A repeated request with the same key and body returns the first, and adds nothing."
_DISCOUNT_HELP = "The discount factor. By default, the run's own is used."
_SEARCH_HELP = (
    "Each word must occur in the name, the notes or a tag, or be at least the first 6 characters "
    "of the id."
)

Id = Annotated[str, Path(alias="id")]
IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255, description=_KEY_HELP)
]
Offset = Annotated[int, Query(ge=0, le=10**9, description="The number of items to skip.")]
Limit = Annotated[int, Query(ge=1, le=200, description="The maximum number of items to return.")]
Discount = Annotated[float | None, Query(ge=0, le=MAX_DISCOUNT, description=_DISCOUNT_HELP)]
Search = Annotated[str, single_line(0, 200), Query(description=_SEARCH_HELP)]
TagFilter = Annotated[
    str | None, single_line(1, 40), Query(description="Items must have this tag.")
]
_Tags = Annotated[list[Annotated[str, single_line(1, 40)]], Field(max_length=MAX_TAGS)]


def notes_field(max_length: int) -> Any:
    """Declare optional text of several lines. PostgreSQL cannot store the character U+0000."""
    return Field(default=None, max_length=max_length, pattern=r"^[^\x00]*$")


class TextUpdate(RequestBody):
    """A change to a name and to notes. A field that is left out stays unchanged."""

    name: Annotated[str, single_line(1, MAX_NAME_LENGTH)] | None = None
    notes: str | None = notes_field(20_000)
    previous_name: str | None = None
    """The name that was edited. If it has changed since, a new name gets status 409."""
    previous_notes: str | None = None
    """The notes that were edited. If they have changed since, new notes get status 409."""

    @property
    def text_changes(self) -> tuple[TextChange, TextChange]:
        """The changes to the name and to the notes."""
        name = TextChange(self.name, self.previous_name)
        return name, TextChange(self.notes, self.previous_notes)


class DetailsUpdate(TextUpdate):
    """A change to a name, to notes and to tags. A field that is left out stays unchanged."""

    tags: _Tags | None = None
    """These tags replace all the existing ones."""
    add_tags: _Tags = Field(default=[])
    """These tags are added to the existing ones."""
    remove_tags: _Tags = Field(default=[])
    """These tags are removed."""

    @property
    def tag_change(self) -> TagChange:
        return TagChange(self.tags, self.add_tags, self.remove_tags)
