#pragma once

/* Confines the process, then answers on the socket that is its standard input until that closes. */
__attribute__((noreturn)) void dwarf_child_main(void);
