"""How periods end: closing, final standings, reissues, winners and retention."""
