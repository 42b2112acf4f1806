"""The published algorithms for explanations. They work on sets of groups over an oracle, and know no names."""
