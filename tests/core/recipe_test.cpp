// From what a user writes to what a plugin receives.
#include "recipe.hpp"

#include <gmock/gmock.h>

#include <functional>
#include <numbers>

#include "console.hpp"
#include "failure.hpp"
#include "parameters.hpp"
#include "quantity.hpp"

namespace feedhorn::core {
namespace {

using testing::HasSubstr;

std::string refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "accepted";
}

TEST(Quantity, UnitsBecomeSi) {
  EXPECT_DOUBLE_EQ(parse_quantity("3600arcsec", "angle"), std::numbers::pi / 180);
  EXPECT_DOUBLE_EQ(parse_quantity("0.2mas", "angle"), parse_quantity(" 2e2 uas ", "angle"));
  EXPECT_EQ(parse_quantity("+1.5GHz", "frequency"), 1.5e9);
  EXPECT_EQ(parse_quantity("2GiB", "bytes"), 2147483648);
  EXPECT_EQ(parse_quantity("80", "wavelengths"), 80);
  EXPECT_EQ(parse_quantity("0", "angle"), 0);
}

TEST(Quantity, DoubtfulFormsAreRefused) {
  for (const auto& [text, cause] : {std::pair("2", "needs a unit"),
                                    {"2MHz", "unknown angle unit 'MHz'"},
                                    {"2arcsecs", "did you mean 'arcsec'"},
                                    {"1,5deg", "unknown angle unit"},
                                    {"infdeg", "not a number"},
                                    {"", "not a number"}}) {
    EXPECT_THAT(refusal([given = text] { parse_quantity(given, "angle"); }), HasSubstr(cause));
  }
}

Json resolve(const std::string& given) {
  return resolve_parameters(parse_json(R"([
    {"name": "size", "type": "integer", "minimum": 8, "default": 64},
    {"name": "scale", "type": "angle", "maximum": "1deg", "optional": true},
    {"name": "scheme", "type": "choice", "choices": ["natural", "briggs"], "default": "briggs"},
    {"name": "spw", "type": "integer", "list": true, "optional": true},
    {"name": "fast", "type": "boolean", "default": false},
    {"name": "path", "type": "path", "help": "the input"}])"),
                            parse_json(given));
}

TEST(Parameters, TextIsConvertedAndDefaultsAreFilledIn) {
  EXPECT_EQ(
      resolve(
          R"({"path": "a", "spw": ["2, 5", 7], "scheme": "Natural", "fast": "yes", "size": null})"),
      parse_json(
          R"({"size": 64, "scale": null, "scheme": "natural", "spw": [2, 5, 7], "fast": true, "path": "a"})"));
}

TEST(Parameters, RefusalsNameTheKeyAndTheCause) {
  for (const auto& [given, cause] :
       {std::pair(R"({"sise": 1})", "unknown key 'sise'; did you mean 'size'"),
        {R"({"size": 8.5})", "size: expected an integer, got 8.5"},
        {R"({"size": true})", "size: expected an integer"},
        {R"({"size": [8]})", "size: expected a single value"},
        {R"({"size": 7})", "size: 7 is below the minimum, 8"},
        {R"({"scale": "61arcmin"})", "above the maximum, 1deg"},
        {R"({"scheme": "brigs"})", "did you mean 'briggs'"},
        {R"({"spw": "1,,2"})", "spw: expected an integer"},
        {R"({"path": 3})", "path: expected a path"},
        {"{}", "path: a value is required (the input)"}}) {
    EXPECT_THAT(refusal([text = given] { resolve(text); }), HasSubstr(cause));
  }
}

Recipe example() {
  return {"r.json", parse_json(R"({"feedhorn": 1, // comments are allowed
    "vars": {"in": {"help": "a file"}, "n": {"default": 3}, "unset": {"default": null}},
    "use": {"gridder": {"plugin": "wstack", "planes": "${n}"}},
    "stages": [{"plugin": "a", "n": "${n}", "name": "${in}-${n}$${x}", "gone": "x${unset}"},
               {"plugin": "a", "from": "a"}]})")};
}

TEST(Recipe, VariablesKeepTheirTypesAndAreNotExpandedTwice) {
  Recipe recipe = example();
  recipe.assign({"in=${n}=b"});
  const std::vector<StageSpec> stages = recipe.stages();
  EXPECT_EQ(stages[0].parameters, parse_json(R"({"n": 3, "name": "${n}=b-3${x}", "gone": null})"));
  EXPECT_EQ(stages[1].id, "a-2");
  EXPECT_EQ(stages[1].from, std::vector<std::string>{"a"});
}

TEST(Recipe, SwappingAPluginTurnsTheRecipesKeysIntoHints) {
  Recipe recipe = example();
  EXPECT_EQ(recipe.bindings()["gridder"].parameters, parse_json(R"({"planes": 3})"));
  recipe.use({"gridder=direct", "gridder.epsilon=${n}"});
  const Binding binding = recipe.bindings()["gridder"];
  EXPECT_EQ(binding.plugin, "direct");
  EXPECT_EQ(binding.parameters, parse_json(R"({"epsilon": "${n}"})"));
  EXPECT_EQ(binding.hints, parse_json(R"({"planes": 3})"));
}

TEST(Recipe, MistakesAreNamed) {
  EXPECT_THAT(refusal([] { example().stages(); }), HasSubstr("in=... is required: a file"));
  EXPECT_THAT(refusal([] { example().assign({"inn=1"}); }), HasSubstr("did you mean 'in'"));
  EXPECT_THAT(refusal([] { example().assign({"in"}); }), HasSubstr("expected name=value"));
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"feedhorn": 2, "stages": [{}]})", "version 2"},
           {R"({"feedhorn": 1, "stage": []})", "did you mean 'stages'"},
           {R"({"feedhorn": 1, "stages": [{"plugn": "a"}]})", "stage 1: it has no \"plugin\""},
           {R"({"feedhorn": 1, "stages": [{"plugin": "a", "x": "${y}"}]})", "unknown variable 'y'"},
           {R"({"feedhorn": 1, "feedhorn": 1})", "given twice"},
           {"{\n\"feedhorn\" 1}", "line 2"},
           {std::string(100000, '['), "nested deeper"}}) {
    EXPECT_THAT(refusal([json = text] { Recipe("r", parse_json(json)).stages(); }),
                HasSubstr(cause));
  }
}

TEST(Recipe, DefaultsUseOtherVariables) {
  Recipe recipe("r", parse_json(R"({"feedhorn": 1, "stages": [{"plugin": "a", "x": "${mask}"}],
    "vars": {"mask": {"default": "${out}.fits"}, "out": {"default": "${mask}"}}})"));
  EXPECT_THAT(refusal([&] { recipe.stages(); }), HasSubstr("mask uses out uses mask"));
  recipe.assign({"out=$${a}${b}"});
  EXPECT_EQ(recipe.stages()[0].parameters["x"], "$${a}${b}.fits");
}

TEST(Console, ALogGetsEachTenthOfALongTaskAndFewLinesForShortOnes) {
  const auto lines = [](int steps_in_a_task) {
    ProgressLog log;
    std::vector<std::string> written;
    for (int second = 0; second < 10000; ++second) {
      written.push_back(
          log.line("reading", 1.0 * (second % steps_in_a_task) / steps_in_a_task, second));
    }
    std::erase(written, "");
    return written;
  };
  EXPECT_THAT(lines(10000), testing::SizeIs(9));
  EXPECT_EQ(lines(10000)[4], "feedhorn: reading 50% at 5000 s\n");
  EXPECT_LT(lines(10).size(), 300);
}

TEST(Json, SurvivesTheAbi) {
  const Json json = parse_json(R"({"a": [1, 2.5, "x", null, true, []], "b": {"c": {}}})");
  EXPECT_EQ(to_json(AbiValue(json).get()), json);
}

TEST(Console, ProgressShowsAnEstimateOnceThereIsOne) {
  EXPECT_EQ(progress_line("reading", 0.5, 11.2),
            "reading [############            ]  50%, about 12 s left");
  EXPECT_THAT(progress_line("reading", 0.01, 600), testing::EndsWith("about 10 min left"));
  EXPECT_THAT(progress_line("reading", 0, -1), testing::EndsWith(" 0%"));
}

}  // namespace
}  // namespace feedhorn::core
