"""From rows of cells to tables with named columns."""
