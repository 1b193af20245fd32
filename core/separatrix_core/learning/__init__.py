"""From fates to decision functions, and from those to the next points worth integrating."""
