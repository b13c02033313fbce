/* Loads libmicrohttpd. */
#include "console/mhd.h"

#include <dlfcn.h>

#define LIBRARY "libmicrohttpd.so.12"
#define AND_FIND(name) &&(mhd.name = dlsym(library, "MHD_" #name))

struct mhd mhd;

bool mhd_load(GError **error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	if (library MHD_FUNCTIONS(AND_FIND))
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "%s; install libmicrohttpd",
		    dlerror());
	return false;
}
