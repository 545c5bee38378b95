//! Numbers and dates in words. Each group of a table starts with the number that its words stand for.

use super::WordList;

/// Outside English and Chinese, the words for 1 are left out, since they are also articles.
const NUMERALS: WordList = WordList(
    "0 zero 零 〇, 1 one once 一, 2 two twice zwei deux dos 二 两, 3 three drei trois tres 三, 4 four vier quatre cuatro 四, 5
     five fünf cinq cinco 五, 6 six sechs seis 六, 7 seven sieben siete 七, 8 eight acht huit ocho 八, 9 nine neun neuf
     nueve 九, 10 ten zehn dix diez, 11 eleven onze, 12 twelve zwölf douze doce, 13 thirteen, 14 fourteen, 15 fifteen
     fünfzehn quinze, 16 sixteen, 17 seventeen, 18 eighteen, 19 nineteen, 20 twenty zwanzig vingt veinte, 30 thirty
     dreißig trente treinta, 40 forty vierzig quarante cuarenta, 50 fifty fünfzig cinquante cincuenta, 60 sixty sechzig
     soixante sesenta, 70 seventy, 80 eighty, 90 ninety",
);
/// Words that multiply the number before them.
const SCALES: WordList = WordList(
    "10 十, 12 dozen, 100 hundred hundert cien 百, 1e3 thousand grand tausend mille mil mila bin ribu тысяч тысячи тыс 千
     천, 1e4 万 萬 만, 1e5 lakh, 1e6 million millions millionen mio millón millones milioni milyon juta млн, 1e8 亿 億, 1e9
     billion milliard milliarden",
);
/// Letters that multiply the digits before them, as in `5k`.
const SCALE_LETTERS: WordList = WordList("1e3 k к, 1e6 m mn, 1e9 b bn");
const MONTHS: WordList = WordList(
    "1 january jan januar janvier enero janeiro gennaio января, 2 february feb februar février febrero fevereiro
     febbraio февраля, 3 march mar märz mars marzo março марта, 4 april apr avril abril aprile апреля, 5 may mai mayo
     maio maggio мая, 6 june jun juni juin junio junho giugno июня, 7 july jul juli juillet julio julho luglio июля, 8
     august aug août agosto августа, 9 september sep sept septembre septiembre setembro settembre сентября, 10 october
     oct oktober octobre octubre outubro ottobre октября, 11 november nov novembre noviembre novembro ноября, 12
     december dec dezember décembre diciembre dezembro dicembre декабря",
);
/// Time zones, by their offset from UTC as `hhmm`.
const ZONES: WordList =
    WordList("0 z utc gmt, 100 cet, 200 cest, 900 jst, -400 edt, -500 est cdt, -600 cst mdt, -700 mst pdt, -800 pst");

pub(crate) const MINUS: WordList = WordList("minus negative moins menos meno минус 零下 负");
pub(crate) const BELOW: WordList = WordList("below unter sous bajo sotto ниже");
pub(crate) const ZERO: WordList = WordList("zero null zéro cero нуля");
pub(crate) const HALF: WordList = WordList("half halbe halben demi 半 ½");
/// Words that may stand inside a number or before its unit: "two and a half", "half an hour", "20 degrees Celsius".
pub(crate) const FILLERS: WordList = WordList("and a an und et y - ° º degree degrees deg grad degrés grados 个");

/// Words that put an hour below 12 in the second half of the day.
pub(crate) const LATE_IN_THE_DAY: WordList =
    WordList("afternoon evening tonight night nachmittags abends abend soir tarde noche noite sera вечера");

/// The value of a lower-case word that adds to a number, such as "five" or "twenty".
pub(crate) fn numeral(word: &str) -> Option<f64> {
    look_up(NUMERALS, word)
}

pub(crate) fn scale(word: &str) -> Option<f64> {
    look_up(SCALES, word)
}

pub(crate) fn scale_letter(word: &str) -> Option<f64> {
    look_up(SCALE_LETTERS, word)
}

pub(crate) fn month(word: &str) -> Option<u32> {
    look_up(MONTHS, word)
}

pub(crate) fn zone(word: &str) -> Option<i32> {
    look_up(ZONES, word)
}

fn look_up<T: std::str::FromStr>(table: WordList, word: &str) -> Option<T> {
    table.groups().find(|group| group.iter().skip(1).any(|listed| listed == word))?.iter().next()?.parse().ok()
}
