<?php
// Parks in several kinds of frame in turn, and prints each stack as PHP itself sees it.

namespace Shop;

function park(): void
{
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\n", fgets(STDIN);
}

trait Rounds
{
    public static function größe(): void
    {
        array_map(fn () => park(), [1]);
    }
}

class Cart
{
    use Rounds;

    public function total(): void
    {
        static::größe();
    }

    public function __call($name, $arguments)
    {
        include __DIR__ . '/included.php';
    }
}

function items(): \Generator
{
    yield park();
}

$method = (new Cart)->total(...);
$method();
(new Cart)->missing();
foreach (items() as $item) {
}
iterator_to_array(items());
(new class {
    public function __invoke()
    {
        eval("\n\\Shop\\park();");
    }
})();
(new \Fiber(function () {
    array_map('call_user_func', ['Shop\park']);
}))->start();
