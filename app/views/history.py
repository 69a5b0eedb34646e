"""What a model's history of aliases says."""

from app.registry.names import PRODUCTION
from app.registry.schemas import ModelDetail, Move


def rollback_target(model: ModelDetail) -> int | None:
    """Where `production` pointed before its last change that is not yet undone."""
    standing = (move for move in model.history if move.action != "rollback" and not move.undone)
    return next((move.previous for move in standing if move.alias == PRODUCTION), None)


def change(move: Move) -> str:
    """To follow the alias's name."""
    if move.version is None:
        return f"was removed from version {move.previous}"
    verb = "was rolled back" if move.action == "rollback" else "was set" if move.previous is None else "moved"
    origin = "" if move.previous is None else f" from version {move.previous}"
    return f"{verb}{origin} to version {move.version}"
