//! Words and codes that plainly mean the same, as the values of an enum. All are folded.
//!
//! They are listed, because a rule on prefixes would take Ukraine for `UK` and Estonian for `es`.

use super::{Dimension, Unit, WordList, fold, month, singular};

const CURRENCIES: WordList = WordList(
    "eur euro €, usd dollar usdollar buck $, gbp pound sterling britishpound poundsterling £, jpy yen japaneseyen 円, chf
     franc franken swissfranc, cny yuan renminbi rmb 人民币, inr rupee indianrupee ₹, cad canadiandollar, aud
     australiandollar, nzd newzealanddollar, sek swedishkrona swedishkronor, nok norwegiankrone norwegiankroner, dkk
     danishkrone danishkroner, pln zloty złoty, brl reais brazilianreal, mxn mexicanpeso, krw koreanwon, rub ruble
     rouble, btc bitcoin, eth ether ethereum, thb baht thaibaht, try lira turkishlira, zar southafricanrand, czk koruna,
     huf forint, idr rupiah, ils shekel, sgd singaporedollar, hkd hongkongdollar, aed dirham, uah hryvnia",
);
const LANGUAGES: WordList = WordList(
    "en eng english englisch anglais inglés, de deu german deutsch allemand alemán, fr fra french français französisch
     francés, es spa spanish español spanisch espagnol, it ita italian italiano italienisch, pt por portuguese
     português, nl dutch nederlands, sv swedish svenska, da danish, fi finnish, pl polish polski, cs czech, ru russian
     русский, ukr ukrainian, el greek, tr turkish, ar arabic, he hebrew, hi hindi, zh chinese mandarin 中文, ja japanese
     日本語, ko korean 한국어, vi vietnamese, th thai, id indonesian, sw swahili, no norwegian, hu hungarian, ro romanian, et
     estonian, fa persian farsi, bn bengali",
);
const PLACES: WordList = WordList(
    "us usa unitedstates america, gb uk gbr unitedkingdom britain greatbritain, de deu germany deutschland, fr fra
     france, es esp spain españa, it ita italy italia, pt prt portugal, nl nld netherlands holland, be bel belgium, ch
     che switzerland schweiz, at aut austria österreich, se swe sweden, no nor norway, dk dnk denmark, fi fin finland,
     pl pol poland, ie irl ireland, ua ukraine, ca can canada, mx mex mexico, br bra brazil, jp jpn japan, cn chn china,
     in ind india, kr kor southkorea, au aus australia, nz nzl newzealand, eu europe, ar arg argentina, cl chile, co
     colombia, za southafrica, eg egypt, ng nigeria, tr turkey, gr greece, ru russia, id indonesia, th thailand, vn
     vietnam, sg singapore, il israel, ca california, tx texas, fl florida, ny newyork, pa pennsylvania, il illinois, oh
     ohio, nc northcarolina, mi michigan, nj newjersey, va virginia, wa washington, az arizona, ma massachusetts, co
     colorado",
);
const DAYS_AND_SIZES: WordList = WordList(
    "mon mo monday montag lundi lunes, tue tu tues tuesday dienstag mardi martes, wed we wednesday mittwoch mercredi
     miércoles, thu th thur thursday donnerstag jeudi jueves, fri friday freitag vendredi viernes, sat sa saturday
     samstag samedi sábado, sun su sunday sonntag dimanche domingo, hourly hour, daily day, weekly week, monthly month,
     yearly annual annually year, xs extrasmall, s small, m medium med, l large, xl extralarge",
);
const EVERYDAY: WordList = WordList(
    "red rot rouge rojo 红色, green grün vert verde 绿色, blue blau bleu azul 蓝色, white weiß blanc blanco 白色, black schwarz
     noir negro 黑色, yellow gelb jaune amarillo 黄色, purple lila violett morado 紫色, gray grey, heat heating, cool cooling,
     high hoch haute alta, low niedrig basse baja, asc ascending, desc descending, prod production, dev development,
     stage staging, on enable enabled, off disable disabled, warn warning, err error, info information, admin
     administrator, max maximum, min minimum, avg average mean, auto automatic, medium mid normal, done complete
     completed finished, todo pending, inprogress doing started, canceled cancelled cancel, closed close, jpg jpeg, yml
     yaml, md markdown, txt text plaintext, xlsx excel, js javascript, ts typescript, py python, rs rust",
);

/// Whether two values are one word in two spellings, or a thing and its usual code.
pub(crate) fn mean_the_same(one: &str, other: &str) -> bool {
    let units = |word| Unit::named(word).filter(|unit| unit.dimension != Dimension::Money);
    if units(one).any(|unit| units(other).any(|theirs| std::ptr::eq(unit, theirs))) {
        return true;
    }
    // Between two units, such as `mW` and `MW`, the case is the meaning.
    if units(one).next().is_some() && units(other).next().is_some() {
        return false;
    }
    let (one, other) = (fold(one), fold(other));
    singular(&one) == singular(&other)
        || month(&one).is_some_and(|number| month(&other) == Some(number))
        || share_a_group(&one, &other)
}

/// Whether `code` is the usual short form of `name`, as `DE` is of Germany.
pub(crate) fn is_code_for(code: &str, name: &str) -> bool {
    code.len() <= 3 && name.len() > 3 && share_a_group(&fold(code), &fold(name))
}

fn share_a_group(one: &str, other: &str) -> bool {
    let has = |group: WordList, word: &str| group.has(word) || group.has(&singular(word));
    let lists = [CURRENCIES, LANGUAGES, PLACES, DAYS_AND_SIZES, EVERYDAY];
    lists.into_iter().flat_map(WordList::groups).any(|group| has(group, one) && has(group, other))
}
