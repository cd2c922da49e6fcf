"""The LLVM instructions behind `words`, `vectors` and `groups`. Only a compile imports these."""
