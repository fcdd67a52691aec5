"""Pauses in the portal: their page, and the banner on the others."""
