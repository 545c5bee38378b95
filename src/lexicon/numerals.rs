//! Numbers and dates in words.

use super::WordList;

/// From 0 to 19. Outside English and Chinese, the words for 1 are left out, since they are also articles.
const SMALL: WordList = WordList(
    "zero 零 〇, one once 一, two twice zwei deux dos 二 两, three drei trois tres 三, four vier quatre cuatro 四, five fünf
     cinq cinco 五, six sechs seis 六, seven sieben siete 七, eight acht huit ocho 八, nine neun neuf nueve 九, ten zehn dix
     diez, eleven onze, twelve zwölf douze doce, thirteen, fourteen, fifteen fünfzehn quinze, sixteen, seventeen,
     eighteen, nineteen",
);

/// From 20 to 90.
const TENS: WordList = WordList(
    "twenty zwanzig vingt veinte, thirty dreißig trente treinta, forty vierzig quarante cuarenta, fifty fünfzig
     cinquante cincuenta, sixty sechzig soixante sesenta, seventy, eighty, ninety",
);

const MONTHS: WordList = WordList(
    "january jan januar janvier enero janeiro gennaio января, february feb februar février febrero fevereiro febbraio
     февраля, march mar märz mars marzo março марта, april apr avril abril aprile апреля, may mai mayo maio maggio мая,
     june jun juni juin junio junho giugno июня, july jul juli juillet julio julho luglio июля, august aug août agosto
     августа, september sep sept septembre septiembre setembro settembre сентября, october oct oktober octobre octubre
     outubro ottobre октября, november nov novembre noviembre novembro ноября, december dec dezember décembre diciembre
     dezembro dicembre декабря",
);

/// Words that multiply the number before them.
const SCALES: [(f64, WordList); 9] = [
    (10.0, WordList("十")),
    (12.0, WordList("dozen")),
    (100.0, WordList("hundred hundert cien 百")),
    (1e3, WordList("thousand grand tausend mille mil mila тысяч тысячи тыс 千 천")),
    (1e4, WordList("万 萬 만")),
    (1e5, WordList("lakh")),
    (1e6, WordList("million millions millionen mio millón millones milioni млн")),
    (1e8, WordList("亿 億")),
    (1e9, WordList("billion milliard milliarden")),
];

/// Letters that multiply the digits before them, as in `5k`.
const SCALE_LETTERS: [(f64, WordList); 3] = [(1e3, WordList("k к")), (1e6, WordList("m mn")), (1e9, WordList("b bn"))];

pub(crate) const MINUS: WordList = WordList("minus negative moins menos meno минус 零下 负");
pub(crate) const HALF: WordList = WordList("half halbe halben demi 半 ½");
/// Words that may stand inside a number or before its unit: "two and a half", "half an hour", "20 degrees Celsius".
pub(crate) const FILLERS: WordList = WordList("and a an und et y - ° º degree degrees deg grad degrés grados 个");

/// Words that put an hour below 12 in the second half of the day.
pub(crate) const LATE_IN_THE_DAY: WordList =
    WordList("afternoon evening tonight night nachmittags abends abend soir tarde noche noite sera вечера");

/// The value of a lower-case word that adds to a number, such as "five" or "twenty".
pub(crate) fn numeral(word: &str) -> Option<f64> {
    let small = (0..).zip(SMALL.groups()).chain((20..).step_by(10).zip(TENS.groups()));
    small.into_iter().find(|(_, words)| words.has(word)).map(|(value, _): (u8, _)| value.into())
}

pub(crate) fn scale(word: &str) -> Option<f64> {
    SCALES.into_iter().find(|(_, words)| words.has(word)).map(|(factor, _)| factor)
}

pub(crate) fn scale_letter(word: &str) -> Option<f64> {
    SCALE_LETTERS.into_iter().find(|(_, words)| words.has(word)).map(|(factor, _)| factor)
}

/// From 1 to 12.
pub(crate) fn month(word: &str) -> Option<u32> {
    (1..).zip(MONTHS.groups()).find(|(_, words)| words.has(word)).map(|(number, _)| number)
}
