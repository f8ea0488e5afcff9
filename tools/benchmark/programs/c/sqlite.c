// SQLite: runs the statements on its standard input against a database in memory, and prints their rows.
#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int columns, char **values, char **names) {
  (void)unused, (void)names;
  for (int column = 0; column < columns; column++)
    printf("%s%c", values[column] ? values[column] : "NULL", column + 1 < columns ? '|' : '\n');
  return 0;
}

int main(void) {
  static char script[1 << 16];
  sqlite3 *database = NULL;
  if (fread(script, 1, sizeof script - 1, stdin) == 0 || !feof(stdin) || sqlite3_open(":memory:", &database))
    return 1;
  int failed = sqlite3_exec(database, script, print_row, NULL, NULL);
  if (failed)
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
  sqlite3_close(database);
  return failed;
}
