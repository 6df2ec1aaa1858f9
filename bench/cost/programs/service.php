<?php
// Does the sort of work that a web service does, for ever.

function row(int $id): array
{
    return ['id' => $id, 'name' => 'user-' . base_convert((string) $id, 10, 36)];
}

function render(array $row): string
{
    return sprintf('<li id="%d">%s</li>', $row['id'], htmlspecialchars(ucfirst($row['name'])));
}

function serve(int $round): int
{
    $rows = array_map(fn ($i) => row(($i * 7919 + $round) % 2003), range(0, 2000));
    usort($rows, fn ($left, $right) => $left['name'] <=> $right['name']);
    $rows = array_filter($rows, fn ($row) => preg_match('/[aeiou]\d/', $row['name']));
    return strlen(implode(array_map('render', json_decode(json_encode($rows), true))));
}

for ($round = 0;; $round += serve($round)) {
}
