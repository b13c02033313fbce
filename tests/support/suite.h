/* Every Check program defines add_tests(); main() is shared. */
#pragma once

#include <check.h>

void add_tests(TCase *tests);

/* With ONLY in the environment, such as ONLY=handover or ONLY=handover:3, it adds only those tests.
 */
void suite_add_test(TCase *tests, const TTest *test, int signal, int exit_value, int start,
		    int end);
#define _tcase_add_test suite_add_test
