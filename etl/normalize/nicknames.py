"""Nicknames and foreign forms of given names. A plain shortening, such as Chris, needs no entry."""

from collections import defaultdict

# Each entry is `full name:form,form,...`.
_FORMS = """
abraham:abe,avi albert:bert alexander:sasha,sandy,sandro,oleksandr,alec alexandra:sasha,sandy,oleksandra
alexey:alyosha,oleksiy,oleksii alfred:fred amanda:mandy anastasia:nastya andrew:andy,drew angela:angie
anna:anya,annie,hanna,ganna anne:annie anthony:tony antonio:toni,tony antonios:antonis arnold:arnie arthur:artie
athanasios:thanos,thanasis barbara:basia,barbie benjamin:benny,benji bernard:bernie bradley:brad
catherine:cathy,kate,katie,cate charles:chuck,charlie,chas christina:tina christine:tina christopher:kit
cornelis:kees,cees cynthia:cindy daniel:danny,dani david:dave,davy deborah:debbie,debby,debra dennis:denny
dimitrios:dimitris dmitry:dima,dmytro dolores:lola donald:donnie dorothy:dot,dottie edmund:ed eduard:ed
edward:ed,ted,eddie,eddy,ned edwin:ed ekaterina:katya,katia,kateryna eleanor:ellie,nora elena:lena,olena
elizabeth:beth,liz,betty,betsy,libby,lizzie,lisa emmanouil:manolis,manos enrique:quique,kike eugene:gene
evangelos:vangelis evgeny:zhenya,yevhen,eugene florence:flo frances:fran,fanny francis:frank
francisco:paco,pancho,curro,fco frederick:freddie,freddy,fritz friedrich:fritz gabriel:gabe,gabi gabriela:gabi,gaby
geoffrey:jeff georgios:george,giorgos,yorgos gerald:jerry,gerry gerard:gerry giuseppe:beppe,pino guadalupe:lupe
guillermo:memo harold:hal,harry hendrik:henk henry:hank,harry,hal herbert:bert ignacio:nacho ioannis:yannis,giannis,john
irina:ira isaac:ike,itzik ivan:vanya jacob:jake,kobi jacqueline:jackie james:jim,jimmy,jamie,jas janet:jan jeffrey:geoff
jennifer:jenny,jennie jerome:jerry jessica:jessie jesus:chus,chucho joanna:asia,jo johannes:hans,hannes,jan,johan
john:jack,johnny,jon jonathan:jonny jose:pepe joseph:joe,joey,yossi joshua:josh judith:judy julia:julie katarzyna:kasia
katharina:kathi,katja katherine:kate,kathy,katie,kay,kat,kitty kathleen:kathy,kate,katie kathryn:kathy,kate,katie
kenneth:kenny konstantin:kostya konstantinos:kostas,costas laurence:larry,laurie lawrence:larry leonard:len,lenny
louis:lou malgorzata:gosia manuel:manolo,manny,manu margaret:maggie,meg,peggy,peg,margie,greta maria:masha,ma
martin:marty mary:molly,polly matthew:matty melissa:missy michael:mike,mick,mickey mikhail:misha,mykhailo,michael
muhammad:md,mohd,muhd,mhd,mohammad,mohammed,mohamed,mohamad natalia:natasha nathan:nate nathaniel:nate
nicholas:nick,nicky nicolas:nick nikolaos:nikos,nick nikolay:kolya,mykola oliver:ollie panagiotis:panos
patricia:patty,patti,trish,tricia patrick:paddy pavel:pasha,pavlo peter:pete,petr,piotr philip:phil,pip rafael:rafa
rebecca:becky,becca richard:dick,rick,ricky,richie robert:bob,bobby,robbie,bert ronald:ronnie rudolf:rudi,rudy
samuel:sammy sandra:sandy sarah:sally sebastian:bas,basti sergey:seryozha sheikh:sk,shaikh stanislav:stas
stephen:steve,steven steven:steve susan:sue,susie,suzy suzanne:sue,suzy svetlana:sveta tatiana:tanya terence:terry
terrence:terry theodore:ted,teddy theresa:terry,tess,tessa thomas:tom,tommy,thom,thos timothy:timmy vasileios:vasilis
victoria:vicky,vicki,tori virginia:ginny vladimir:volodya,vova,volodymyr walter:walt,wally willem:wim,pim
william:will,bill,billy,liam,willie,willy,wm zachary:zack,zak
"""


def _index_full_names() -> dict[str, frozenset[str]]:
    """Map each nickname, and each full given name, to the full names that it may stand for."""
    full_names = defaultdict(set)
    for entry in _FORMS.split():
        full, _, forms = entry.partition(":")
        for form in (full, *forms.split(",")):
            full_names[form].add(full)
    return {form: frozenset(names) for form, names in full_names.items()}


FULL_NAMES = _index_full_names()
"""The full names that each form may stand for. A full name also stands for itself."""


def are_forms_of_one_name(first: str, second: str) -> bool:
    """Return whether two lower-case given names may stand for the same full name, as `bill` and `liam` do."""
    return first in FULL_NAMES and not FULL_NAMES[first].isdisjoint(FULL_NAMES.get(second, ()))
