#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "corpus/neighbours.h"
#include "corpus/reader.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Inputs = std::vector<Input>;

absl::StatusOr<std::vector<Record>> ReadRecords(const std::string& name, std::string_view bytes,
                                                const ReadOptions& options = {}) {
  const Scratch folder;
  Must(ReplaceFile(folder / name, bytes));
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr reader, OpenCorpus(folder / name, options));
  for (std::vector<Record> records;;) {
    EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, reader->Next());
    if (!record) return records;
    record->input = Within(reader->Location(record->line), record->input);
    records.push_back(*std::move(record));
  }
}

// Fails at the first bad record.
absl::StatusOr<Inputs> Read(const std::string& name, std::string_view bytes,
                            const ReadOptions& options = {}) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Record> records, ReadRecords(name, bytes, options));
  Inputs inputs;
  for (const Record& record : records) {
    EMBANK_ASSIGN_OR_RETURN(inputs.emplace_back(), record.input);
  }
  return inputs;
}

std::string Line(std::string_view id, std::string_view form, std::string_view misc = "_") {
  return absl::StrCat(id, "\t", form, "\t_\t_\t_\t_\t_\t_\t_\t", misc, "\n");
}

TEST(NeighbourReader, GivesEachSentenceTheNearestWordsOfItsDocument) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    const auto context = static_cast<ptrdiff_t>(1 + (random() % 6));
    std::vector<Record> records;
    Inputs expected;
    for (size_t documents = random() % 4; documents > 0; --documents) {
      Words words(random() % 15);
      for (std::string& word : words) word = absl::StrCat(random());
      for (auto begin = words.begin(), end = begin; end != words.end(); begin = end) {
        end = begin + std::min<ptrdiff_t>(1 + (random() % 4), words.end() - begin);
        records.push_back({.input = Words(begin, end), .starts_document = begin == words.begin()});
        expected.emplace_back(
            WordsInContext{{begin - std::min(context, begin - words.begin()), begin},
                           {begin, end},
                           {end, end + std::min(context, words.end() - end)}});
      }
    }
    NeighbourReader reader(
        [&, next = records.begin()]() mutable {
          return next == records.end() ? std::nullopt : std::optional(*next++);
        },
        context);
    Inputs found;
    while (const std::optional<Record> record = Must(reader.Next()))
      found.push_back(*record->words);
    EXPECT_EQ(found, expected);
  }
}

TEST(TextFiles, KeepEveryLineAsItIs) {
  EXPECT_EQ(Must(Read("a.txt", " one \n\nNA\n#two")), (Inputs{" one ", "", "NA", "#two"}));
  EXPECT_EQ(WordsOf(" a\tb "), Input(Words{"a", "b"}));
  for (const std::string_view empty : {"", "\xEF\xBB\xBF", "\xFF\xFE"})
    EXPECT_EQ(Must(Read("a.txt", empty, {.encoding = "windows-1252"})), Inputs{});
}

// Long enough for line ends and surrogate pairs to fall on the edges of the reader's buffer.
TEST(TextFiles, ReadTheSameHoweverTheyWereSaved) {
  const std::vector<std::pair<std::string, std::u16string>> letters = {
      {"a", u"a"}, {"é", u"é"}, {"東", u"東"}, {"😀", u"😀"}};
  std::mt19937 random(3);
  Inputs lines;
  std::string utf8;
  std::u16string utf16 = u"\uFEFF";
  for (int i = 0; i < 200'000; ++i) {
    std::string line;
    for (size_t length = random() % 4; length > 0; --length) {
      const auto& letter = letters[random() % letters.size()];
      line += letter.first;
      utf16 += letter.second;
    }
    utf8 += line + "\n";
    utf16 += u"\r\n";
    lines.emplace_back(line);
  }
  utf8 += "end";
  utf16 += u"end";
  lines.emplace_back("end");
  const std::string little(reinterpret_cast<const char*>(utf16.data()), 2 * utf16.size());
  std::string big = little;
  for (size_t i = 0; i < big.size(); i += 2) std::swap(big[i], big[i + 1]);
  for (const std::string& saved :
       {utf8, "\xEF\xBB\xBF" + utf8, absl::StrReplaceAll(utf8, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(utf8, {{"\n", "\r\r\n"}}), absl::StrReplaceAll(utf8, {{"\n", "\r"}}),
        little, big}) {
    EXPECT_TRUE(Must(Read("a.txt", saved)) == lines);
  }
}

TEST(TextFiles, AreRefusedWithTheLineAndTheCause) {
  EXPECT_THAT(ErrorOf(Read("a.txt", "fine\ncaf\xE9\n")),
              HasSubstr("a.txt:2: not valid UTF-8 (byte 4 is 0xE9)"));
  EXPECT_THAT(ErrorOf(Read("a.txt", std::string("one\0two", 7))), HasSubstr("NUL byte"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "\x1F\x8B\x08")), HasSubstr("cut short"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "PK\x03\x04 zip")), HasSubstr("Unpack it"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "a", {.encoding = "klingon"})), HasSubstr("no encoding"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "# text = Hi\n" + Line("1", "Hi"))),
              HasSubstr("--format conllu"));
  EXPECT_THAT(ErrorOf(Read("a.txt", "Rain O\nhit O\nOslo B-LOC\n")), HasSubstr("--format conll "));
}

TEST(TextFiles, GoOnAfterALinePastTheLimit) {
  const auto records =
      Must(ReadRecords("a.txt", std::string(kMaxRecordBytes + 200'000, 'x') + "\nnext"));
  ASSERT_EQ(records.size(), 2U);
  EXPECT_THAT(ErrorOf(records[0].input), HasSubstr("a.txt:1: it is longer than the limit"));
  EXPECT_EQ(Must(records[1].input), Input("next"));
}

TEST(TextFiles, AreRefusedIfTheirLineEndsChangeFarDown) {
  const std::string line = std::string(kMaxRecordBytes / 2, 'x') + "\r";
  EXPECT_THAT(ErrorOf(ReadRecords("a.txt", line + line + line + "a\nb\n")),
              HasSubstr("a.txt:4: there is an LF here"));
}

TEST(Conll, LosesNoWord) {
  const Inputs expected = {Words{"#rain", "#", "New York"}, Words{"#", "NA"}, Words{"end"}};
  const std::string tabs =
      "-DOCSTART-\tO\n\n#rain\tO\n#\tO\nNew York\tB-LOC\n\t\n# id = "
      "2\n#\tO\nNA\tO\n\n\n-DOCSTART-\tO\n\nend\tO";
  EXPECT_EQ(Must(Read("a.conll", tabs)), expected);
  EXPECT_EQ(Must(Read("a.conll", absl::StrReplaceAll(tabs, {{"\n", "\r\n"}}))), expected);
  std::vector<bool> starts;
  for (const Record& record : Must(ReadRecords("a.conll", tabs)))
    starts.push_back(record.starts_document);
  EXPECT_THAT(starts, ElementsAre(true, false, true));
  EXPECT_EQ(Must(Read("a.conll", "-DOCSTART- -X- O\n\n# # O\n1 CD O\n")),
            (Inputs{Words{"#", "1"}}));
  EXPECT_EQ(Must(Read("a.conll", "1 Rain O\n2 hit O\n")), (Inputs{Words{"Rain", "hit"}}));
  EXPECT_EQ(Must(Read("a.conll", "O Rain\nO hit\n", {.columns = {"2"}})),
            (Inputs{Words{"Rain", "hit"}}));
  for (const std::string saved :
       {"# newdoc\nRain O\nhit O\n", "#\tsource\t[date]\n1\tRain\tO\n2\thit\tO\n",
        "1\tRain\n2\thit\n",
        "#begin document (a); part 0\na 0 0 Rain NN\na 0 1 hit VBD\n\n#end document\n"})
    EXPECT_EQ(Must(Read("a.conll", saved)), (Inputs{Words{"Rain", "hit"}})) << saved;
  EXPECT_THAT(ErrorOf(Read("a.conll", "in O\nNew York B-LOC\nnow O\n")),
              HasSubstr("a.conll:2: the line has 3 columns"));
}

// Long enough for quotes and line breaks to fall on the edges of the reader's buffer.
TEST(Csv, GivesBackWhateverWasQuoted) {
  std::mt19937 random(7);
  const std::vector<std::string> pieces = {"a", "NA", " ", "\"", "\n", "\r", ",", ";", "\t", "東"};
  for (const std::string separator : {",", ";", "\t"}) {
    Inputs texts;
    std::string file = absl::StrJoin({"id", "text", "stars\n"}, separator);
    for (int row = 0; row < 40'000; ++row) {
      std::string text;
      for (size_t length = random() % 6; length > 0; --length)
        text += pieces[random() % pieces.size()];
      const bool is_quoted =
          text.find_first_of("\"\r\n" + separator) != std::string::npos || random() % 2 == 0;
      absl::StrAppend(&file, row, separator,
                      is_quoted ? "\"" + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + "\"" : text,
                      separator, "5\n");
      texts.emplace_back(text);
    }
    EXPECT_TRUE(Must(Read("a.csv", file, {.quotes = true})) == texts) << separator;
  }
}

TEST(Csv, ReadsTheSameHoweverItWasSaved) {
  for (const std::string saved :
       {"id,text\n1,\"Rain, hail\"\n2,NA\n", "ID; Text\r\n1; Rain, hail\r\n2; NA",
        "sep=|\nid|text\n1|Rain, hail\n2|NA\n",
        "Reviews, 2026\n\nid;text;;\n1;Rain, hail;;\n;;;\n2;NA;;\n;;;\n", "text\nRain, hail\nNA\n",
        "id,text\n1,\"Rain, hail\"\nid,text\n2,NA\n"}) {
    EXPECT_EQ(Must(Read("a.csv", saved)), (Inputs{"Rain, hail", "NA"})) << saved;
  }
  EXPECT_EQ(Must(Read("a.tsv", "sentence1\tsentence2\n\"Hi,\" I said\t\"No\n")),
            (Inputs{TextPair{"\"Hi,\" I said", "\"No"}}));
  EXPECT_EQ(Must(Read("a.tsv", "1\tRain, hail\n", {.columns = {"2"}, .header = false})),
            Inputs{"Rain, hail"});
  EXPECT_EQ(Must(Read("a.csv", "1,2\n", {.columns = {"2"}, .header = false})), Inputs{"2"});
  EXPECT_EQ(Must(Read("a.csv", "0,1\nlabel,Rain\n", {.columns = {"1"}})), Inputs{"Rain"});
}

TEST(Csv, IsRefusedWithTheLineAndTheCause) {
  EXPECT_THAT(
      ErrorOf(Read("a.csv", "id,body,stars\n1,a,5\n")),
      HasSubstr("a.csv has no column \"text\" (it has: id, body, stars). Pick one with --column."));
  EXPECT_THAT(ErrorOf(Read("a.csv", "text,sentence\na,b\n")), HasSubstr("has both"));
  EXPECT_THAT(ErrorOf(Read("a.csv", "id,text\n1,a\n2,b, c\n")),
              HasSubstr("a.csv:3: the row has 3 fields"));
  EXPECT_THAT(ErrorOf(Read("a.csv", "id,text\n1,\"a\n2,b\n")), HasSubstr("a.csv:2: a quote opens"));
  EXPECT_THAT(ErrorOf(ReadRecords("a.csv", "id,text\n1,\"a\n2,b\n3,\"c\"\n")),
              HasSubstr("a.csv:2: text follows"));
}

TEST(Csv, TakesNoByteThatIsNotTextForAColumn) {
  EXPECT_THAT(ErrorOf(Read("a.tsv", std::string("\0\0 ", 3), {.header = false})),
              HasSubstr("NUL byte"));
  EXPECT_EQ(Must(Read("a.csv", "sep=\xFF\n\xFF\n")), Inputs{});
}

TEST(Json, ReadsLinesArraysAndValues) {
  const Inputs expected = {"one \"]", Words{"a", "b"}};
  for (const std::string saved :
       {R"({"text": "one \"]", "score": NaN})"
        "\n\n"
        R"({"Text": ["a", "b"]})",
        R"([{"text": "one \"]"},{"text": ["a", "b"]}])",
        "[\n \"one \\\"]\",\n [\"a\",\n \"b\"]\n]\n",
        "{\n\"text\": \"one \\\"]\"\n}\n{\n\"text\": [\"a\", \"b\"]\n}"}) {
    EXPECT_EQ(Must(Read("a.json", saved)), expected) << saved;
  }
  EXPECT_EQ(Must(Read("a.jsonl", R"({"sentence1": "甲", "sentence2": "乙", "label": "1"})")),
            (Inputs{TextPair{"甲", "乙"}}));
  EXPECT_EQ(Must(Read("a.jsonl", R"({"doc": {"body": "deep"}})", {.columns = {"doc.body"}})),
            Inputs{"deep"});
}

TEST(Json, IsRefusedWithTheLineAndTheCause) {
  EXPECT_THAT(ErrorOf(Read("a.jsonl", "{\"text\": \"a\"}\n{\"text\": null}")),
              HasSubstr("a.jsonl:2: \"text\" is null"));
  EXPECT_THAT(ErrorOf(Read("a.jsonl", "{\"text\": \"a\"}\n{\"text\": ")),
              HasSubstr("a.jsonl:2: not valid JSON"));
  EXPECT_THAT(ErrorOf(Read("a.json", R"([{"text": "a"}, {"text": "b"})")), HasSubstr("cut short"));
  EXPECT_THAT(ErrorOf(ReadRecords("a.jsonl", R"({"a": ""})", {.columns = {"b"}})),
              HasSubstr("no column"));
  EXPECT_THAT(ErrorOf(Read("a.jsonl", std::string(100'000, '[') + std::string(100'000, ']'))),
              HasSubstr("nested"));
}

TEST(Conllu, GivesSyntacticWordsAndTheText) {
  std::string file = "# newdoc\n# text = #rain # New York\n# text_en = other\n" +
                     Line("1", "#rain") + Line("2", "#") + Line("3", "New York") + "\t\n\n" +
                     Line("1-2", "can't") + Line("1", "ca") + Line("2", "n't") +
                     Line("2.1", "ghost") + Line("3", "go", "SpaceAfter=No") + Line("4", "!");
  file.pop_back();
  const std::vector<Record> records = Must(ReadRecords("a.conllu", file));
  EXPECT_EQ(records.at(0).words, Input(Words{"#rain", "#", "New York"}));
  EXPECT_EQ(records.at(1).words, Input(Words{"ca", "n't", "go", "!"}));
  EXPECT_EQ(Must(Read("a.CONLLU", file)), (Inputs{"#rain # New York", "can't go!"}));
}

TEST(Conllu, IsRefusedWithTheLineAndTheCause) {
  EXPECT_THAT(ErrorOf(Read("a.conllu", Line("1", "a") + Line("3", "b"))),
              HasSubstr("a.conllu:2: word 3 stands where word 2 should"));
  EXPECT_THAT(ErrorOf(Read("a.conllu", "1 a _ _\n")), HasSubstr("this one has 1"));
  EXPECT_THAT(ErrorOf(Read("a.conllu", Line("x", "a"))),
              HasSubstr("\"x\" is not a CoNLL-U word id"));
}

}  // namespace
}  // namespace embank
