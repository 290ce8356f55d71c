"""Picks the method for `shoal points` when none is named. The `choice` benchmark suite is the evidence."""

FEW_COLUMNS, SOME_COLUMNS = 3, 6
FEW_ROWS = 5000  # About as many wide rows as propagation takes for landmarks. Beyond, it sees a thin sample.


def choose_point_method(n_rows: int, n_columns: int, *, count_given: bool, geographic: bool) -> tuple[str, str]:
    """The method's name, and the reason as a sentence."""
    # Places on the globe may take three columns, but lie on a surface.
    if not count_given and n_columns - geographic <= FEW_COLUMNS:
        return "data-field", "In so few columns it finds the number of clusters best, and marks noise."
    if n_columns <= SOME_COLUMNS or n_rows <= FEW_ROWS:
        return "propagation", "It is the most accurate overall on narrow tables and on small ones."
    return "landmark", "On many rows of many columns it is the most accurate and the fastest."
