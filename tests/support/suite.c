/* The main() of every Check program. */
#include "support/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#undef _tcase_add_test

void suite_add_test(TCase *tests, const TTest *test, int signal, int exit_value, int start, int end)
{
	const char *only = getenv("ONLY") ?: "", *colon = strchrnul(only, ':');

	if (!memmem(test->name, strlen(test->name), only, colon - only))
		return;
	if (*colon) {
		start = (int)strtol(colon + 1, NULL, 0);
		end = start + 1;
	}
	_tcase_add_test(tests, test, signal, exit_value, start, end);
}

int main(void)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *tests = tcase_create("all");

	tcase_set_timeout(tests, 0); /* meson keeps the time limit */
	add_tests(tests);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);

	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);

	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
