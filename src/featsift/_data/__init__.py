"""Any X becomes column blocks, and any y an outcome. All validation of data lives here."""
