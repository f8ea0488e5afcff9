// Lua: runs the script on its standard input.
#include <lauxlib.h>
#include <lualib.h>

int main(void) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  int failed = luaL_dofile(lua, NULL);
  if (failed)
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  lua_close(lua);
  return failed;
}
