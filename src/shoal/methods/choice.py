"""Picks the method for `shoal points` when none is named. The `choice` benchmark suite is the evidence."""


def choose_point_method(
    n_rows: int, n_columns: int, *, count_given: bool, geographic: bool
) -> tuple[str, str]:
    """The method's name, and the reason as a sentence."""
    if not count_given and (geographic or n_columns <= 3):
        return "data-field", "In so few columns it finds the number of clusters best, and marks noise."
    return "landmark", "It is fast and accurate at this size and width."
