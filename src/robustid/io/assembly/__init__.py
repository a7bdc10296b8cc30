"""From the columns of a table to records and spectra."""
