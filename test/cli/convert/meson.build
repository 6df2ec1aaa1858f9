unit_tests += [['push', files('push.c'), cli_dep]]
fuzz_targets += [
  ['push-ledger', files('../../fuzz/push-ledger.c'), cli_dep],
  ['push-reply', files('../../fuzz/push-reply.c'), cli_dep],
]
