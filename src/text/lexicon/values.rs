//! Words that stand in values.

use super::WordList;

pub(crate) const ON: WordList = WordList("true yes on 1");
pub(crate) const OFF: WordList = WordList("false no off 0 none never");
/// Values that show a `dir` to be no directory.
pub(crate) const DIRECTIONS: WordList =
    WordList("asc desc ascending descending up down left right north south east west forward backward ltr rtl");
/// Extensions of files that hold JSON.
pub(crate) const JSON_FILES: WordList =
    WordList("json jsonc json5 geojson ipynb webmanifest babelrc eslintrc prettierrc swcrc jshintrc");
