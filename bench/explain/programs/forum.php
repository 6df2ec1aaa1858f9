<?php
// Shows a thread of a forum. Its visitors share one session file.

function open_session()
{
    $file = fopen(__DIR__ . "/../session", "r");
    flock($file, LOCK_EX);
    return $file;
}

function check_password(): bool
{
    return password_verify("guess", password_hash("secret", PASSWORD_BCRYPT, ["cost" => 9]));
}

function render_thread(): string
{
    $text = file_get_contents("/usr/share/common-licenses/GPL-3");
    return implode(" ", array_map("metaphone", str_word_count($text, 1)));
}

fclose(open_session());
echo $_SERVER["URI"] === "/login" ? (int) check_password() : md5(render_thread());
