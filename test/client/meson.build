# test/system/counters builds it against an installed copy. This is for the compiler's and the linter's checks.
executable('library-user', '../system/programs/library-user.c', dependencies: [client_dep, dependency('threads')])
