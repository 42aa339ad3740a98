/* The subcommands. argv[0] is the subcommand's name; each returns the exit status. */
#pragma once

int list_command(int argc, char **argv);
int topology_command(int argc, char **argv);
int lookup_command(int argc, char **argv);
int maps_command(int argc, char **argv);
