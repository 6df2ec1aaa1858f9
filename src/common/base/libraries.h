/* The memory that shared libraries take merely by being loaded. */
#pragma once

/*
 * Takes the read-only data of the program and its libraries out of resident memory. Pages come back
 * when they are read, but most never are: the loader alone reads the relocations, of which Capstone
 * has 1.8 MB and libpfm4 1 MB.
 */
void libraries_release_pages(void);
