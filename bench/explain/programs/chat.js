// A chat server whose sessions never expire. Usage: node chat.js PORT
// node's modules come without types.
// @ts-nocheck
"use strict";

const http = require("http");

const sessions = [];
const messages = Array.from({ length: 8000 }, (_, id) => ({ id, text: `message number ${id}` }));

function findSession(token) {
    for (const session of sessions) {
        if (session.token.toLowerCase() === token) return session;
    }
    return null;
}

function login() {
    for (let i = 0; i < 2000; i++) sessions.push({ token: `Token-${sessions.length}` });
    return "welcome";
}

function listMessages() {
    const session = findSession("token-of-a-guest");
    return JSON.stringify({ session, messages: JSON.parse(JSON.stringify(messages)) });
}

http.createServer((request, response) => {
    response.end(request.url === "/login" ? login() : listMessages());
}).listen(Number(process.argv[2]), "127.0.0.1");
