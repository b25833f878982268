"""What every feature of the page shares."""
