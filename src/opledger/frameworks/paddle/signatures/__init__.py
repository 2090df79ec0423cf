"""Where a node does not fit the signatures of a release, and the edits that make it fit."""
