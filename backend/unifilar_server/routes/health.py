from fastapi import APIRouter

router = APIRouter(tags=["service"])


@router.get("/health")
def health() -> dict[str, str]:
    """Answers once the service takes runs. Needs no token."""
    return {"status": "ok"}
