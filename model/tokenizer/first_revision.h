// Which stored entries are still right.
//
// Revision 1 took a tokenizer.json as it was saved, but for a few settings. A model keeps that
// revision, and so its entries, if its tokenizer comes out the same today.

#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "model/tokenizer/added_tokens.h"
#include "model/tokenizer/vocabulary.h"

namespace embank {

// The parts of the tokenizer.json that revision 1 ran, for the class that the files name.
nlohmann::json FirstRevisionOfTokenizer(TokenizerSettings settings, std::string_view class_name,
                                        const Vocabulary& vocabulary);

}  // namespace embank
