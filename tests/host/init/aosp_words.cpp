// Drives AOSP's tokenizer, with the input and output of `inspect words`.
#include <cstdio>
#include <iostream>
#include <string>

#include "tokenizer.h"

int main()
{
    for (std::string header; std::getline(std::cin, header); std::putchar('\n')) {
        std::string text(std::stoul(header), '\0'), line;
        std::cin.read(text.data(), text.size());
        text += '\n'; // as its parser does
        android::init::parse_state state{text.data(), nullptr, 0, 0};
        for (int token; (token = next_token(&state)) != T_EOF;) {
            if (token == T_NEWLINE) {
                std::printf(line.empty() ? "%s" : "%s;", line.c_str());
                line.clear();
                continue;
            }
            for (const char *c = state.text; *c; c++)
                line += {"0123456789abcdef"[*c >> 4 & 15], "0123456789abcdef"[*c & 15]};
            line += ',';
        }
    }
}
